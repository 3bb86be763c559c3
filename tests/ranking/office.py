"""A small model-written catalog."""

DESCRIPTIONS = {
    "refund_order": "Refund a customer's order, in full or in part.",
    "track_order": "Show where a shipped order is.",
    "book_room": "Reserve a meeting room.",
    "reschedule_event": "Move a calendar appointment to another day or time.",
    "create_event": "Add an event to the calendar.",
    "get_weather": "Get the weather forecast for a city.",
    "send_email": "Send an email to one or more people.",
    "search_inbox": "Find messages in the mailbox.",
    "translate_text": "Translate text into another language.",
    "convert_currency": "Convert an amount between currencies at today's rate.",
    "book_flight": "Book a plane ticket between two airports.",
    "find_hotel": "Search for hotels with free rooms.",
    "order_taxi": "Call a taxi to an address.",
    "play_music": "Play a song, album or playlist.",
    "set_timer": "Start a countdown timer.",
    "create_ticket": "Open a support ticket.",
    "reset_password": "Reset a user's password.",
    "run_sql": "Run a read-only SQL query on the warehouse.",
    "deploy_service": "Roll out a new version of a service.",
    "read_logs": "Fetch the recent logs of a service.",
    "resize_image": "Scale a picture to a given width and height.",
    "summarize_pdf": "Write a short summary of a PDF document.",
    "stock_price": "Get the latest price of a share.",
    "find_recipe": "Suggest recipes for given ingredients.",
    "request_leave": "Ask for days of vacation.",
    "submit_expense": "File an expense claim with its receipt.",
    "dim_lights": "Change the brightness of the lamps in a room.",
    "list_categories": "List the shop's product categories.",
    "cat": "Print a file's contents.",
    "search_web": "Search the web.",
}
CHINESE = {
    "issue_invoice": "为客户开具增值税发票",
    "query_sales": "查询某个地区某段时间的销售额",
    "buy_train_ticket": "购买高铁或火车车票",
    "top_up_phone": "给手机号码充值话费",
    "register_doctor": "预约医院门诊挂号",
    "pay_utilities": "缴纳水费、电费和燃气费",
    "order_takeaway": "从附近的餐厅点外卖",
    "check_fines": "查询车辆的交通违章记录",
}


def tools(descriptions):
    return [{"name": name, "description": text} for name, text in descriptions.items()]


def chat(*texts):
    """User and assistant in turn, ending with the user."""
    roles = ["user", "assistant"] * len(texts)
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


TOOLS = tools(DESCRIPTIONS)
