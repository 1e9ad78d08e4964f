echo "$(date +%s.%N) $$" >> ready
exec sleep 120
