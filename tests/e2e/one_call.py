"""For an agent that has a model only for the test's sake. Without an answered call its trial would be an error."""

ONE_CALL = """python3 -ISc 'import os, urllib.request as u
headers = {"x-api-key": os.environ["OPENAI_API_KEY"]}
u.urlopen(u.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", b"{\\"messages\\": []}", headers)).read()'
"""
