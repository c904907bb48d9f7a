"""python3 build.py proposal.md prices.csv [--pdf]. The columns are option, item, quantity, price, currency and tax."""

import sys
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).absolute().parents[4] / "scripts"))
from figures import number, rows_of, table
from markdown_to_docx import main


def cents(amount: Decimal) -> Decimal:
    return amount.quantize(Decimal("0.01"), ROUND_HALF_UP)


def prices(path: Path) -> str:
    rows, parts = rows_of(path, ["item", "quantity", "price", "currency"]), []
    if len({row["currency"] for row in rows}) > 1:
        sys.exit("The prices are in more than one currency, so they cannot be added.")
    for option in dict.fromkeys(row.get("option", "") for row in rows):
        own = [row for row in rows if row.get("option", "") == option]
        amounts = [cents(number(row["quantity"]) * number(row["price"])) for row in own]
        tax = cents(
            sum(
                (amount * number(own[at].get("tax") or "0") / 100 for at, amount in enumerate(amounts)),
                Decimal(),
            )
        )
        lines = [
            [row["item"], row["quantity"], f"{number(row['price']):,.2f}", f"{amounts[at]:,.2f}"]
            for at, row in enumerate(own)
        ]
        lines += [["Before tax", "", "", f"{sum(amounts):,.2f}"], ["Tax", "", "", f"{tax:,.2f}"]] * bool(tax)
        total = ["**Total**", "", "", f"**{sum(amounts) + tax:,.2f}**"]
        parts.append(
            f"### {option}\n\n" * bool(option)
            + table(["Item", "Quantity", "Price", rows[0]["currency"]], *lines, total)
        )
    return "\n\n".join(parts)


main("{{prices}}", prices)
