roles: [sales]
allowed_tools: [sales.query]
