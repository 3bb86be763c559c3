examples: ["what is the average of 3, 8 and 10?"]
