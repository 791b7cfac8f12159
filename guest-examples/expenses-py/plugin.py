"""Waits for a person in the middle of ordinary code."""

import json
from dataclasses import dataclass
from typing import Annotated

from witfold import Context, Field, tool

Item = Annotated[str, "What was bought."]
Amount = Annotated[float, Field("What it cost.", minimum=0)]


@dataclass
class Expense:
    item: Item
    amount: Amount


@dataclass
class Decision:
    """A manager's answer.

    Attributes:
        approved: Whether to pay it.
        comment: A word to whoever filed it.
    """

    approved: bool
    comment: str | None = None


@dataclass
class Receipt:
    approved: bool


@tool(suspend=Expense, resume=Decision, workspace="write", destructive=False, open_world=False)
def submit(item: Item, amount: Amount, cx: Context) -> Receipt:
    """File an expense and wait for a manager's decision."""
    append(f"submitted {json.dumps(item)} {amount:.15g}")
    decision = cx.suspend("Approve this expense?", Expense(item, amount), Decision)
    comment = "" if decision.comment is None else f" {json.dumps(decision.comment)}"
    append(f"{'approved' if decision.approved else 'rejected'} {json.dumps(item)}{comment}")
    return Receipt(decision.approved)


def append(line: str) -> None:
    with open("/workspace/expenses.log", "a") as log:
        log.write(f"{line}\n")
