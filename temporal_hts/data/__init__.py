"""From files and frames to checked series on a regular grid."""
