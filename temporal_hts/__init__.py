from temporal_hts.errors import *
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.reconciliation.reconcile import reconcile, incoherence
