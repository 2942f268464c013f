"""A table of 200 operators, some with names that mean something to a browser or a spreadsheet."""

import csv
import io
import random

HOSTILE = ["</script><b>", "=1+1", '"><img src=x onerror=alert(1)>', "<!-- &amp; ]]>", "注意力" * 6]


def table():
    """Half of them crowd into one spot of the roofline. The hostile ones take longest."""
    seeded = random.Random(4)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["name", "flops", "bytes", "seconds"])
    for index in range(200):
        name = HOSTILE[index] if index < len(HOSTILE) else f"layer {index} " + "w" * (index % 45)
        seconds = 1.0 - index / 10 if index < len(HOSTILE) else 10 ** seeded.uniform(-5, -0.5)
        spread = 0.05 if index % 2 else 1.5
        moved = seconds * 10 ** (9 + seeded.uniform(-spread, spread / 2))
        flops = moved * 10 ** seeded.uniform(-spread, spread)
        writer.writerow([name, round(flops), round(moved), seconds])
    return text.getvalue()
