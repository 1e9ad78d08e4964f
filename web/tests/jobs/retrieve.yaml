name: retriever
roles:
  train: { nodes: 2, command: [python, retrieve.py] }
  index: { command: [python, retrieve.py] }
