examples: ["log me in", "I'm alice, my password is demo"]
provides: [signed_in]
success_condition: signed_in == true
