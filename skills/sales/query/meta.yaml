examples: ["how much did we sell in the east?"]
roles: [sales]
live_data: true
cache_ttl: 5m
owner: sales-analytics
