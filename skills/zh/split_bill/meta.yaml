examples: ["四个人吃了五百块，AA每人多少？"]
