examples: ["what time is it in Tokyo?", "what day is it today?"]
live_data: true
