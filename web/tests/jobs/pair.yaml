env: { STEPS: 5, SAVE_EVERY: 5 }
roles:
  actor: { command: python fit.py }
  critic: { command: python fit.py }
