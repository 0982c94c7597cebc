from .encoders.cluster import ray_cluster as ray_cluster
from .errors import InputError as InputError
from .estimators.classifier import FusionClassifier as FusionClassifier
from .estimators.loading import load as load
from .estimators.regressor import FusionRegressor as FusionRegressor
from .evaluation import compare as compare
from .evaluation import evaluate as evaluate
from .evaluation.importance import importance as importance
from .io.files import read_views as read_views

__version__: str
from .estimators.monitoring import monitor as monitor
from .evaluation.audit import audit as audit
