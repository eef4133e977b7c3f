"""What a traced function has computed, and the same as an expression's statements."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

# How tightly a formula binds, as in kickdrift/ext/formulas.h.
ANY, BOTH, COMPARISON, SUM, PRODUCT, SIGNED, POWER, ATOM = range(8)
DEEPEST = 12  # operations within each other, beyond which a part gets a name


class Form(NamedTuple):
    """A formula with {0}, {1} and so on for its operands, which must bind as tightly as `needs`."""

    text: str
    binds: int = ATOM
    needs: tuple[int, ...] = (ANY, ANY, ANY)


def infix(sign: str, binds: int) -> Form:
    return Form(f"{{0}} {sign} {{1}}", binds, (binds + (binds == COMPARISON), binds + 1))


INCREMENTS = {infix(sign, SUM if sign in "+-" else PRODUCT): sign for sign in "+-*/"}
LOSS = Form("lose({0})")


@dataclass(frozen=True, eq=False)
class Node:
    """A value that never changes. A column gets a new one whenever it is assigned to, whose operand
    is what it was given."""

    form: Form
    operands: tuple["Node", ...]
    compute: Callable[..., Any]  # the same with NumPy, from the operands' values
    kind: type  # bool, int or float
    per_particle: bool
    column: str | None = None

    @property
    def is_statement(self) -> bool:
        return self.form is LOSS or bool(self.column and self.operands)

    def uses(self) -> list["Node"]:
        """Its operands, each as often as it is written."""
        if self.column:
            return list(self.operands)
        return [self.operands[int(k)] for k in re.findall(r"{(\d)}", self.form.text)]


def needed(nodes: Sequence[Node]) -> list[Node]:
    """The statements and what they need, in their order."""
    wanted = {node for node in nodes if node.is_statement}
    for node in reversed(nodes):
        if node in wanted:
            wanted.update(node.operands)
    return [node for node in nodes if node in wanted]


def compute(nodes: Iterable[Node]) -> dict[Node, Any]:
    values: dict[Node, Any] = {}
    for node in nodes:
        values[node] = node.compute(*(values[operand] for operand in node.operands))
    return values


def _choose_temporaries(nodes: Sequence[Node]) -> set[Node]:
    """What is used twice or nested deeply, and a column's value that is read after the next."""
    uses = Counter(operand for node in nodes for operand in node.uses())
    named, depth = set[Node](), dict[Node, int]()
    for node in nodes:
        own = 1 + max(map(depth.__getitem__, node.operands), default=0)
        if node.operands and not node.is_statement and (uses[node] > 1 or own > DEEPEST):
            named.add(node)
        depth[node] = 0 if node in named or node.column else own
    last_read, replaced = dict[Node, int](), dict[str, int]()
    for index, node in reversed(list(enumerate(nodes))):
        if node.column and last_read.get(node, 0) > replaced.get(node.column, len(nodes)):
            named.add(node)
        if node.column:
            replaced[node.column] = index
        written_at = index if node in named or node.is_statement else last_read.get(node, 0)
        for operand in node.operands:
            last_read[operand] = max(last_read.get(operand, 0), written_at)
    return named


def write_statements(nodes: Sequence[Node], taken: Iterable[str]) -> str:
    """`nodes` are needed ones. No temporary gets a name that is `taken`."""
    named, prefix = _choose_temporaries(nodes), "t"
    while any(re.fullmatch(rf"{prefix}\d+", name) for name in taken):
        prefix += "_"
    written, current, lines = dict[Node, Form](), dict[str, Node](), list[str]()
    count = 0

    def fill(node: Node) -> str:
        parts = zip(map(written.__getitem__, node.operands), node.form.needs, strict=False)
        return node.form.text.format(*(f"({f.text})" if f.binds < n else f.text for f, n in parts))

    for node in nodes:
        if node.column and node.operands:
            value = node.operands[0]
            sign = INCREMENTS.get(value.form) if value not in named else None
            if sign and value.operands[0] is current.get(node.column):
                lines.append(f"{node.form.text} {sign}= {written[value.operands[1]].text}")
            else:
                lines.append(f"{node.form.text} = {written[value].text}")
        if node.column:
            current[node.column] = node
        written[node] = Form(fill(node), node.form.binds)
        if node.form is LOSS:
            lines.append(written[node].text)
        if node in named:
            count += 1
            lines.append(f"{prefix}{count} = {written[node].text}")
            written[node] = Form(f"{prefix}{count}")
    return "; ".join(lines)
