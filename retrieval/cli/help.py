"""How a command's help names its arguments."""

from typing import Any

from typer.core import TyperArgument, TyperCommand


class Command(TyperCommand):
    """Typer would print Python's types, as in `PATH <list[str]>`, and braces around whatever is required."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.replace("{", "").replace("}", "") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        arguments = [(one.metavar, one.help) for one in parameters if isinstance(one, TyperArgument)]
        options = [one.get_help_record(ctx) for one in parameters if not isinstance(one, TyperArgument)]
        for title, rows in (("Arguments", arguments), ("Options", options)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
