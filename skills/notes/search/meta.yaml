live_data: true
