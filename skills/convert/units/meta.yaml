not_for: ["convert 100 dollars to euros"]
