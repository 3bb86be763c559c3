version: 2
status: canary
share: 10%
roles: [sales]
depends_on: [sales.query]
