not_for: ["refund order 5521"]
