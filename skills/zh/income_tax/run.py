BASIC_DEDUCTION = 60_000
RATES = [0.03, 0.10, 0.20, 0.25, 0.30, 0.35, 0.45]
QUICK_DEDUCTIONS = [0, 2_520, 16_920, 31_920, 52_920, 85_920, 181_920]


def run(params, context):
    taxable = max(params["annual_income"] - BASIC_DEDUCTION - params.get("deductions", 0), 0)
    tax = max(taxable * rate - less for rate, less in zip(RATES, QUICK_DEDUCTIONS, strict=True))
    return {"应纳税所得额": taxable, "税额": round(tax, 2)}
