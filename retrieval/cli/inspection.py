"""Commands that read the index and change nothing: `list`, `info` and `check`."""

import typer

from retrieval.cli.options import (
    DEFAULT_INDEX,
    IndexPath,
    Json,
    Quiet,
    Under,
    Where,
    open_index,
    parse_where,
    refuse_arguments,
)
from retrieval.cli.output import emit, say, warn, warn_if_empty
from retrieval.common.wording import count, quoted, size
from retrieval.errors import DamagedIndexError


def list_images(
    context: typer.Context,
    under: Under = None,
    where: Where = None,
    index_path: IndexPath = DEFAULT_INDEX,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Print the id of every indexed image.

    \b
    Example:
      retrieve list --under ~/Pictures/2019 --json
    """
    refuse_arguments(context, "--under")
    conditions = parse_where(where)
    with open_index(index_path) as index:
        if not quiet:
            warn_if_empty(index, under, conditions)
        for record in index.records(under=under, where=conditions):
            if as_json:
                emit(record.to_json())
            else:
                say(record.id)


def info(index_path: IndexPath = DEFAULT_INDEX, as_json: Json = False, quiet: Quiet = False) -> None:
    """Show the index's size and the folders that it follows.

    \b
    Example:
      retrieve info --index ~/photo-index
    """
    with open_index(index_path) as index:
        facts = index.info()
    if as_json:
        emit(facts)
        return
    say(
        f"index     {facts['path']}",
        f"images    {facts['images']:,} ({facts['distinct']:,} distinct)",
        *([f"parts     {facts['parts']:,}"] if facts["parts"] else []),
        f"features  {facts['features']:,}",
        f"size      {size(facts['bytes'])}",
        f"format    {facts['format']}",
    )
    for folder in facts["folders"]:
        options = [f"--exclude {quoted(pattern)}" for pattern in folder["exclude"]]
        options += [f"--only {','.join(folder['only'])}"] if "only" in folder else []
        say(" ".join([f"follows   {folder['path']}", *options]))


def check(index_path: IndexPath = DEFAULT_INDEX, as_json: Json = False, quiet: Quiet = False) -> None:
    """Read the whole index and report any damage.

    The exit status is 1 if there is some.

    \b
    Example:
      retrieve check && echo sound
    """
    try:
        with open_index(index_path) as index:
            faults, images = index.check(), len(index)
    except DamagedIndexError as error:
        faults = [str(error)]
    if as_json:
        emit({"ok": not faults, "faults": faults})
    elif faults:
        say(*faults)
    elif not quiet:
        say(f"The index is sound: {count(images, 'image')}.")
    if faults:
        warn("Error: the index is damaged; where no remedy is given, restore a backup or index again into a new folder")
        raise typer.Exit(1)
