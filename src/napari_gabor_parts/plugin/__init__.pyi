from .scripting import add_results_to_viewer as add_results_to_viewer
from .scripting import annotate_in_viewer as annotate_in_viewer
from .scripting import audit_in_viewer as audit_in_viewer
from .scripting import detect_in_viewer as detect_in_viewer
from .scripting import finish_audit_in_viewer as finish_audit_in_viewer
from .scripting import review_in_viewer as review_in_viewer
from .scripting import track_in_viewer as track_in_viewer
from .scripting import train_in_viewer as train_in_viewer
