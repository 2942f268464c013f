"""Finds the largest quant of a model that fits a card, and saves its report."""

import rooftree

for quant in ("Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "IQ4_XS"):
    report = rooftree.floor("qwen3-32b", machine="rtx-4090", quant=quant, context="8k")
    if report.limits.fits:
        print(f"{quant} fits, and decodes at most {report.total.floor_tokens_per_second:.0f} tok/s")
        report.save("best.html", force=True)
        break
else:
    print("No quant fits.")
