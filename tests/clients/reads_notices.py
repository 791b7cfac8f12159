"""Checks requests with other people's libraries: reads_notices.py SECRET, with [[HEADERS, BODY], ...] as input."""

import json
import sys

from slack_sdk.models.blocks import Block
from standardwebhooks import Webhook

for headers, body in json.load(sys.stdin):
    notice = Webhook(sys.argv[1]).verify(body, headers)
    for block in Block.parse_all(notice.get("blocks", [])):
        block.validate_json()
