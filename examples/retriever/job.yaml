# Run it from this folder. Flags for train.py go in ARGS: --env ARGS="--steps 100".
name: retriever
env: {ARGS: ""}
roles:
  train: {nodes: 2, command: python train.py $ARGS}
  index: {nodes: 2, command: python train.py $ARGS}
