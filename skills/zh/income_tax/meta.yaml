examples: ["年薪三十万要交多少个税？"]
