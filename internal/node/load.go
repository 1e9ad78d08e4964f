package node

// Load is how busy a whole machine has been over the last few seconds.
type Load struct {
	CPUShare        float64   `json:"cpu_share"` // from 0 to 1
	MemoryBytes     int64     `json:"memory_bytes"`
	UsedMemoryBytes int64     `json:"used_memory_bytes"` // without caches that the kernel would give up
	GPUs            []GPULoad `json:"gpus,omitempty"`    // those whose share is known
}

// GPULoad is how busy one GPU is.
type GPULoad struct {
	Index           string  `json:"index"`
	Share           float64 `json:"share"`             // from 0 to 1
	UsedMemoryBytes int64   `json:"used_memory_bytes"` // 0 where memory is unified
}
