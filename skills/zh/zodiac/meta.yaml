examples: ["1990年出生属什么？"]
