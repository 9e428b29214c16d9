from temporal_hts.errors import *
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.reconciliation.reconcile import reconcile, incoherence
from temporal_hts.models.ets.model import ETS
from temporal_hts.models.theta import Theta
from temporal_hts.models.naive import *
from temporal_hts.models.combination import *
from temporal_hts.multilevel.mapa import MAPA
from temporal_hts.multilevel.thief import THieF
from temporal_hts.compute.threads import threads
from temporal_hts.data.panel import Panel
from temporal_hts.data.files import read
