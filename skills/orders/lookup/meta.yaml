examples: ["where is my parcel?", "has order 5521 shipped?"]
requires: [signed_in]
live_data: true
