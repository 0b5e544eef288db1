"""Lists a log's one-line warnings as JSON, line by line, with the patterns of tasks/warnings/forms.ts."""
import json
import re
import sys

CUE = re.compile(r"arning|WARNING|remark|-W-\d|\d: *[\r\n\x1b]")
SEVERITY = re.compile(r"(?:^| )(?:#|command line )?([Ww]arning|remark)(?: (#\d+(?:-D)?))? *:")
GCC_PLACE = re.compile(r"^(.+?):(\d+)(?:[:.]\d+(?:-\d+)?)?:$")
EDG_PLACE = re.compile(r"^(.+)\((\d+)(?:, ?\d+)?\)(?::| \(col\. \d+\):|: \(col\. \d+\))$")
QUOTATION = re.compile(r'^(?:[\s#![*]|/[/*] |[+-]+ |In file included )|"|: (?!\(col)| \| ')
LONGEST_PATH = 4096

warnings = []
with open(sys.argv[1], encoding="utf8", errors="replace") as log:
    for line in log:
        severity = CUE.search(line) and SEVERITY.search(line)
        if not severity:
            continue
        head = line[: severity.start()]
        place = not QUOTATION.search(head) and (GCC_PLACE.match(head) or EDG_PLACE.match(head))
        if not place:
            continue
        message, flag = line[severity.end() :].strip(), severity[2]
        if message.endswith("]") and " [-W" in message:
            message, _, flag = message[:-1].rpartition(" [")
        path, number = (place[1], int(place[2])) if len(place[1]) <= LONGEST_PATH else (None, None)
        warnings.append({"path": path, "line": number, "message": message, "flag": flag})
print(json.dumps({"warnings": warnings}))
