# nacrad behind an Orthanc, with Prometheus. docs/deployment.md explains it.
services:
  nacrad:
    image: nacrad
    build: ..
    environment:
      # Its DICOM port is not published, so only these containers can reach it.
      NACRAD_ALLOWED_CALLERS: ORTHANC
      NACRAD_SEND_TO: ORTHANC@orthanc:4242
      NACRAD_MODEL: ${NACRAD_MODEL:-}
      # The zone of your scanners and viewers, such as Europe/Vienna.
      TZ: ${TZ:-UTC}
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - nacrad:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 9g
    stop_grace_period: 30s
    restart: unless-stopped

  orthanc:
    image: jodogne/orthanc:1.12.6
    command: [/etc/orthanc/orthanc.json]
    environment:
      ORTHANC_PASSWORD: ${ORTHANC_PASSWORD:?Choose a password of letters and digits for the Orthanc user admin}
      TCP_NODELAY: "1"
    ports:
      # Orthanc stores what anyone sends, so it is on loopback until you say otherwise.
      - ${DICOM_ADDRESS:-127.0.0.1}:4242:4242
      - 127.0.0.1:8042:8042
    volumes:
      - ./orthanc:/etc/orthanc:ro
      - orthanc:/var/lib/orthanc/db
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

volumes:
  nacrad:
  orthanc:
  prometheus:
