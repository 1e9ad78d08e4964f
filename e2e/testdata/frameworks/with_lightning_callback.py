import with_lightning

import rankyard.lightning

with_lightning.main(logger=rankyard.lightning.Logger(), callbacks=[rankyard.lightning.Callback()])
