roles: [admin]
live_data: true
