"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

DEFAULT_ADDRESS = "127.0.0.1:50051"


def option(flag: str, help: str, **details: Any) -> Any:
    """An option that the environment can set too: `--data-dir` as ALSOLIKE_DATA_DIR."""
    variable = "ALSOLIKE_" + flag.split("/")[0].removeprefix("--").replace("-", "_").upper()
    return typer.Option(flag, help=help, envvar=variable, show_envvar=False, **details)


Redis = Annotated[
    str | None,
    option(
        "--redis",
        "Your Redis, as redis://, rediss://, unix:// or redis+sentinel://. Default: a private one.",
        metavar="URL",
    ),
]
DataDir = Annotated[
    Path | None,
    option("--data-dir", "Where the private Redis keeps its data. Default: your user data folder.", metavar="DIR"),
]
Dataset = Annotated[str, option("--dataset", "Which of the models in one Redis.", metavar="NAME")]
Json = Annotated[bool, option("--json", "Print the result as JSON.")]
