# Replaces the rows of a staging table. Records that do not fit are set aside for reprocess.yaml.
# The connection comes from --db or DB_CREDENTIALS.
source: {file: config/recipes/staging-table/payments.csv}
destination:
  type: postgres
  target_table: staging_payments
  loader:
    preload:
      - >-
        CREATE TABLE IF NOT EXISTS staging_payments
        (payment_id bigint PRIMARY KEY, account text NOT NULL, amount numeric(12, 2), paid_on date)
    truncate: true
errorHandling: {mode: skip, maxErrors: 100, errorFile: out/rejected-payments.csv}
