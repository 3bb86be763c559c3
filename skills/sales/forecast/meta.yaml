version: 1
roles: [sales]
depends_on: [sales.query]
