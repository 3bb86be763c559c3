def run(params, context):
    n = params["year"] - 4
    stem, branch = "甲乙丙丁戊己庚辛壬癸"[n % 10], "子丑寅卯辰巳午未申酉戌亥"[n % 12]
    return {"生肖": "鼠牛虎兔龙蛇马羊猴鸡狗猪"[n % 12], "干支": stem + branch}
