mode: system
side_effect: true
lock_key: audit
