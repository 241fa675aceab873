source: {type: csv, file: $DATA/sales.csv}
destination: {type: csv, file: $OUT}
unpivot: {keep: [store, department], nameField: quarter, valueField: sales}
mappings:
  - {source: store, target: district, transform: lookup, params: {file: $DATA/stores.csv, key: store, value: district}}
  - {source: department, target: department}
  - {source: quarter, target: quarter}
  - {source: sales, target: sales}
aggregate:
  by: [district, department, quarter]
  fields:
    - {source: sales, target: total, function: sum}
    - {source: sales, target: entries, function: count}
sort: [{field: total, descending: true}]
