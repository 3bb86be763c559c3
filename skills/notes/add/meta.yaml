examples: ["jot this down", "remember that the meeting moved to Friday"]
side_effect: true
lock_key: notes
