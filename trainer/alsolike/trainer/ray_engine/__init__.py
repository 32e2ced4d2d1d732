"""Trains as Ray tasks, so that no process needs the whole matrix. docs/scaling.md describes the steps."""

from importlib.util import find_spec

from alsolike.trainer.errors import TrainingError

if not find_spec("ray"):
    raise TrainingError("--engine ray needs Ray: install alsolike with its `ray` extra, as in pip install '.[ray]'")

from alsolike.trainer.ray_engine.cluster import connected
from alsolike.trainer.ray_engine.engine import prepare
from alsolike.trainer.ray_engine.storing import check_redis

__all__ = ["check_redis", "connected", "prepare"]
