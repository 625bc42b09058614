from collections import Mapping


def merged(defaults, given):
    result = dict(defaults)
    for key, value in given.items():
        is_table = isinstance(value, Mapping) and key in defaults
        result[key] = merged(defaults[key], value) if is_table else value
    return result
