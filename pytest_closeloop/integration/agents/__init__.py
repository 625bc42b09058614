"""Works inside coding agents, whose hooks run `closeloop verify --hook`.

`hook` answers an agent's events; start reading there. `notes` remembers how a conversation's
project stood, and `messages` says what the agent and the user are told. `settings` knows where
each agent keeps its hooks, and `install` writes ours there.
"""
