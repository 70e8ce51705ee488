"""What numbers, addresses, abbreviations and negations look like in English and Chinese.

These patterns mean the same to RE2, which runs them in the graph, and to Python's `re` with `re.ASCII`. They are
matched against text whose full-width forms have been folded, so a Chinese comma is ",".
"""


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


# Numbers

DIGITS = r"\d+(?:[.,:/-]\d+)*"
NUMERALS = "零〇二三四五六七八九十百千万亿两"  # 一 is left out because, like "one", it is mostly an article.
NUMBER_WORD = _any_of(
    "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen "
    "nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion trillion"
)
CURRENCY = "[$¢£¥€₹₩₽]"
SIGN = "(?:[<>]=?|[-+−±~≈≤≥#])"
CONNECTOR = "[-.,:/+~_–—'⁄]"
_PART = r"[A-Za-z]*\d[A-Za-z0-9]*"
_LABEL = r"[A-Za-z]+(?:[-.#]|\++)"  # as in "UTF-8", "No.5" and "C++11"
_SCALE = r"(?i:(?: (?:hundred|thousand|million|billion|trillion|bn)\b)*)"
_SUFFIX = rf"(?i:\.x\b|\+| ?(?:[%‰]|per ?cent\b|° ?[cf]?|[ap]m\b|[ap]\.m\b\.?)|{CURRENCY})"
_CHINESE_SUFFIX = "[十百千万亿]*(?:[美欧日港]?元|[年月日号点时分秒])?"
AMOUNT = (
    rf"(?:{_LABEL}|百分之|[负.]|{SIGN}?(?:[A-Z]{{0,3}}{CURRENCY} ?{SIGN}?)?\.?)"
    rf"{_PART}(?:{CONNECTOR}{_PART}| \d{{3}}\b)*{_SCALE}{_SUFFIX}?{_CHINESE_SUFFIX}"
)

_MONTH = _any_of(
    "january february march april may june july august september october november december "
    "jan feb mar apr jun jul aug sept? oct nov dec"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
DATE = rf"(?i:\b{_MONTH}\.? {_DAY}(?: ?,? \d{{4}}\b)?|\b{_DAY}(?: of)? {_MONTH}\b(?:,? \d{{4}}\b)?)"
SPELLED_NUMBER = (
    rf"(?i:\b(?:one|{NUMBER_WORD})(?:[- ](?:one|{NUMBER_WORD}))+\b)"
    rf"|(?:百分之|负)?[一{NUMERALS}]+(?:(?:点|分之)[一{NUMERALS}]+)*"
)

# Addresses

_URL_END = "[!-~]*[A-Za-z0-9/]"
URL = rf"(?i:[a-z]+://|\bwww\.){_URL_END}|(?:[\w-]+\.)+(?:com|org|net|edu|gov|cn|io)\b(?:/{_URL_END})?"
EMAIL = r"[\w.%+-]+@[\w-]+(?:\.[\w-]+)*"
PHONE = (
    r"\+\d+(?:[ .-]?\(?\d+\)?){2,}|\(\d{2,5}\)[ -]?\d+(?:[ .-]\d{2,})*"
    r"|\d{3,5}(?:[ .-]\d{3,8})+|\d\d(?:[ .]\d\d){3,}|\d{7,}"
)
ADDRESS = f"{EMAIL}|{URL}"

# Words that a summary cannot end at. Each match runs into the first letter of the word that has to follow.

_TITLE = _any_of(r"mr mrs ms dr prof st vs cf fig eq approx e\.g i\.e")
ABBREVIATION = rf"(?i:\b{_TITLE})\.,? (?:[A-Z]\. )*\w|\bet al\. [a-z]|(?:\b[A-Z]\. ?)*\b[A-Z]\. (?:[A-Z]\. )*[A-Z]"
SENTENCE_OPENER = _any_of(
    "A An The This That These Those It Its I We You He She They There Here In On At For With If As To Some All Please "
    "However Also Currently"
)

# Negation

FUNCTION_WORD = _any_of(
    "a an the of to in on at for with by from as and or is are was were be been it its this that 的 了 在 是 和 与 对"
)
NEGATING_WORD = _any_of("not no never without cannot neither nor none nobody nothing")
NEGATING_CHARACTER = "[不没未无非勿]"
_AUXILIARY = _any_of("do does did can could will would should shall must may might has have had need")
_ENGLISH_CUE = rf"{_AUXILIARY} not|[a-z]+ ?n['’]t|{NEGATING_WORD}|unable to|fail(?:s|ed)? to"
_ENGLISH_FILLER = _any_of(r"""a an the any be been being to of yet longer more very even always [a-z]+ly ["“']""")
CLAUSE_END = r"[.,;:!?()\[\]。、]"
_NOT_AN_END = r"[^ .,;:!?()\[\]。、]"
# A negation with the first word that it negates. For Chinese, two characters stand for a word.
NEGATION = (
    rf"(?i:\b(?:{_ENGLISH_CUE})\b(?: {_ENGLISH_FILLER})* {_NOT_AN_END})"
    rf"|(?:没有|无法|禁止|{NEGATING_CHARACTER})[能会是再被曾可以应该要得]*{_NOT_AN_END}{{1,2}}"
)
NEGATED_WORD = r"(?i:\bnon-\w)"  # "non-" negates only its own word.
CLAUSE_OPENER = _any_of("but however because although though while whereas so instead unless since which if when 但 却")
# These only look like negations.
NOT_NEGATING_AFTER = r"(?i:not( only| just)\b)"
NOT_NEGATING_CHINESE = {
    "不": "同仅断但过久少管论错",
    "未": "来知",
    "无": "论线人穷限机锡",
    "非": "常洲",
}
