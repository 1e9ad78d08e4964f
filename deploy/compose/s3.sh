# Runs SeaweedFS with one bucket. Its master, filer and volume server check no key, so they listen on loopback.
set -eu
AWS_SECRET_ACCESS_KEY=$(cat /secrets/s3/secret-key)
export AWS_ACCESS_KEY_ID=rankyard AWS_SECRET_ACCESS_KEY

until wget -q -O /dev/null http://127.0.0.1:8888/buckets/rankyard/ 2>/dev/null; do
  echo "s3.bucket.create -name rankyard" | weed shell -master 127.0.0.1:9333 -filer 127.0.0.1:8888 >/dev/null 2>&1 || true
  sleep 1
done &

exec weed -logtostderr server -dir /data -ip 127.0.0.1 -master.telemetry=false \
  -master.volumeSizeLimitMB 256 -volume.max 0 -volume.preStopSeconds 0 \
  -s3 -s3.ip.bind 0.0.0.0 -s3.port.iceberg 0
