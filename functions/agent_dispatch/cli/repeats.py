"""Refuses an option that is given twice, where the first would be dropped without a word."""

from typing import Any

from typer.core import TyperCommand

from agent_dispatch.base.errors import ConfigError

#: Those that name what a command works on. For the others, the last one wins, as in an alias.
_SELECTING = {"--repo", "--issue", "--lane"}


class RefusingRepeats(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option in given:
            if given.count(option) > 1 and not option.multiple and _SELECTING.intersection(option.opts):
                raise ConfigError(f"`{ctx.info_name}` takes one {option.opts[0]}. Run it once for each.")
        return super().parse_args(ctx, args)
