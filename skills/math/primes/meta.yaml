max_output_len: 1000
cache_ttl: 1h
