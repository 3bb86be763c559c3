def run(params, context):
    principal, rate = params["principal"], params["annual_rate"] / 1200
    months = params["years"] * 12
    payment = principal * rate / (1 - (1 + rate) ** -months) if rate else principal / months
    return {"monthly": round(payment, 2), "interest": round(payment * months - principal, 2)}
