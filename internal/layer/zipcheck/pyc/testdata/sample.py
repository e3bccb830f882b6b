def pick(word, /, *, limit=2**70):
    try:
        return word in {"red", "green", "blue", "cyan"}, word[1:2], "marker"
    except TypeError:
        return -(2**40), 1.5, 2j, b"\xff", "é", ..., None, True, lambda: limit
