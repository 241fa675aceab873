# Cleans an export of orders into one row for each item ordered. Plain `colander` runs this file.
source:
  file: testdata/examples/orders.csv
destination:
  file: out/order-items.json

filter: status != 'cancelled' && amount > 0

mappings:
  - {source: order_id, target: id, transform: mustToInt}
  - {source: email, target: email, transform: [trim, toLowerCase, 'validateRegex:^\S+@\S+$']}
  - {source: zip, target: zip}
  - {source: status, target: status}
  - {source: amount, target: total, transform: toDecimal, params: {scale: 2}}
  - {source: order_date, target: date, transform: toDate, params: {inputFormat: 02/01/2006}}
  - source: total
    target: tier
    transform: branch
    params:
      branches:
        - {condition: total >= 1000, value: gold}
        - {condition: "true", value: standard}
  - {source: skus, target: skus, transform: split, params: {separator: "|"}}

flattening: {sourceField: skus, targetField: sku}

# An order is exported again when its status changes.
dedup: {keys: [id, sku], strategy: last}

errorHandling: {mode: skip, errorFile: out/rejected-orders.csv}
