examples: ["I want my money back"]
not_for: ["what is your refund policy?"]
requires: [signed_in]
depends_on: [orders.lookup]
requires_permission: true
side_effect: true
lock_key: "order:{order_id}"
