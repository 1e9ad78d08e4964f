import with_trainer

import rankyard.huggingface

with_trainer.main(rankyard.huggingface.Callback())
