requires: [signed_in]
