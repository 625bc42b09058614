"""Uses a language model as a fixer.

Start at `fixer`, whose `take_turn` makes one request. `conversation` builds the messages from the
brief and from the texts in `prompts`. `replies` parses the answer into actions, with the help of
`forms`. Reaching the model and paying for it is left to the `llm` package.
"""
