package stored

const SealBytes = sealBytes

var Seal = seal
